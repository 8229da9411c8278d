"""The versions of two branches: which of them stand."""

import json
from collections.abc import Mapping

from goldkit._dataset.case import digest, parse_case
from goldkit._dataset.folder import CASES, VERSIONS, Manifest, Reader, as_utf8, read_manifest
from goldkit._dataset.read_cases import lines
from goldkit._govern.merge.sides import Side, Sides


def twice_tagged(files: Mapping[str, Sides[bytes]]) -> dict[str, Sides[Manifest | None]]:
    """The versions that each side tagged for itself, with their manifests."""
    found = {}
    for name, sides in files.items():
        match name.split("/"):
            case [folder, version, "manifest.json"] if folder == VERSIONS:
                found[version] = Sides(None, *(read_manifest({name: data}.get, version) for data in sides[1:]))
    return found


def snapshot_files(files: Mapping[str, Sides[bytes]], read: Reader, picks: Mapping[str, Side]) -> dict[str, bytes]:
    """The snapshots' conflicted files, resolved. `picks` has the side to keep of each twice-tagged version."""
    resolved = {}
    for name, sides in files.items():
        folder, _, rest = name.partition("/")
        version = rest.partition("/")[0]
        if folder == VERSIONS and version in picks:
            resolved[name] = getattr(sides, picks[version])
    for name, sides in files.items():
        match name.split("/"):
            case [folder, version, file] if (folder, file) == (VERSIONS, CASES):
                if manifest := read_manifest(lambda other: resolved.get(other) or read(other), version):
                    resolved[name] = _redacted_by_either(sides, manifest, name)
    return resolved


def _redacted_by_either(sides: Sides[bytes], manifest: Manifest, name: str) -> bytes:
    """The manifest's cases, each as the side that redacted it left it, if one did."""
    texts = {text for data in sides[1:] for _, text in lines(as_utf8(data, name))}
    cases = [parse_case(json.loads(text), text=text) for text in sorted(texts)]
    own = [case for case in cases if manifest.cases.get(case.id) in (case.hash, digest(case.text))]
    kept = {case.id: case.text for case in sorted(own, key=lambda case: (bool(case.redacted), bool(case.hash_was)))}
    return "".join(f"{kept[case_id]}\n" for case_id in manifest.cases if case_id in kept).encode()
