"""Dates as people and programs write them."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone

from goldkit._findings import GoldkitError, quoted

_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +")
_TIME = re.compile(
    r"(?:,? +|t)(\d{1,2}):(\d\d)(?::\d\d(?:[.,]\d+)?)? ?([ap]m)? ?(?:z|utc|gmt)?(?:([-+]\d\d):?(\d\d)?)?$"
)
_PARTS = re.compile(
    r"(\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?([-/., ]+)(\d{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?[-/., ]+(\d{1,4})"
)
# Days since 1899-12-30 in a spreadsheet, and seconds or milliseconds since 1970. Each range is 1982 to 2064.
_COUNTED = ((30_000, 60_000, 86_400, -25_569 * 86_400), (4e8, 3e9, 1, 0), (4e11, 3e12, 1e-3, 0))


# A date with no time of day stands at noon, as far as it can from any run that crosses midnight.
NOON = time(12)


def read_date(text: str) -> date | None:
    """One cell's date, or None if it is unreadable or could have its day or its month first."""
    moment = read_moment(text)
    return moment.date() if moment else None


def day_option(name: str, value: date | str) -> date:
    """An option that takes a date, or `"today"`."""
    day = date.today() if str(value).strip().lower() == "today" else read_date(str(value))
    if day is None:
        raise GoldkitError(
            f"{name} is {quoted(value)}, which is not one clear date.", 'Write it as 2026-03-31, or "today".'
        )
    return day


def read_moment(text: str) -> datetime | None:
    """`read_date`, with the time of day."""
    found = set(filter(None, moments(text)))
    return found.pop() if len(found) == 1 else None


def moments(text: str) -> tuple[datetime | None, datetime | None]:
    """A cell's moment if the day comes first, and if the month does. One with a zone is converted to UTC."""
    text = " ".join(text.split())
    if re.fullmatch(r"\d{5}(?:[.,]\d+)?|\d{9,13}(?:\.\d+)?", text):
        number = float(text.replace(",", "."))
        if len(text) == 5:
            # A spreadsheet's whole day stands at noon.
            number += 0.5
        for low, high, seconds, start in _COUNTED:
            if low <= number < high:
                moment = _in_utc(datetime.fromtimestamp(number * seconds + start, UTC))
                return moment, moment
        return None, None
    with suppress(ValueError):
        moment = datetime.combine(date.fromisoformat(text), NOON)
        return moment, moment
    with suppress(ValueError, OverflowError):
        moment = _in_utc(datetime.fromisoformat(text))
        return moment, moment
    text = _WEEKDAY.sub("", text.lower())
    clock = _TIME.search(text)
    parts = _PARTS.fullmatch(text[: clock.start()] if clock else text)
    if parts is None:
        return None, None
    first, mark, second, last = parts.groups()
    if len(first) == 4 and first.isdecimal():
        orders = [(first, second, last)] * 2
    elif first.isalpha():
        orders = [(last, first, second)] * 2
    elif second.isalpha() or (mark.startswith(".") and _moment(last, second, first, clock)):
        # Those who write dates with dots put the day first.
        orders = [(last, second, first)] * 2
    elif len(last) == 2 and mark == "-":
        # 26-03-14 may as well start with its year.
        return None, None
    else:
        orders = [(last, second, first), (last, first, second)]
    return _moment(*orders[0], clock), _moment(*orders[1], clock)


def _moment(year: str, month: str, day: str, clock: re.Match[str] | None) -> datetime | None:
    named = [place for place, name in enumerate(_MONTHS, 1) if name.startswith(month)]
    if len(year) not in (2, 4):
        return None
    try:
        century = 2000 if len(year) == 2 else 0
        found = date(century + int(year), named[0] if named else int(month), int(day))
        if clock is None:
            return datetime.combine(found, NOON)
        hours, minutes, half, zone_hours, zone_minutes = clock.groups()
        hour = int(hours)
        if half:
            hour = hour % 12 + (12 if half == "pm" else 0)
        offset = timedelta()
        if zone_hours:
            sign = zone_hours[0]
            offset = timedelta(hours=int(zone_hours), minutes=int(sign + (zone_minutes or "0")))
        # The end of a day may be written as 24:00.
        return _in_utc(datetime.combine(found, time(min(hour, 23), int(minutes)), timezone(offset)))
    except (ValueError, OverflowError):
        return None


def _in_utc(moment: datetime) -> datetime:
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
