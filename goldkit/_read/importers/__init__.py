"""Logs and exports of other tools, one module per tool. Each only maps its tool's fields to the standard columns."""
