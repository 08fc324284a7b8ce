from typing import Any

_mesh__helper: Any

isleap = _mesh__helper.function("calendar.isleap")
leapdays = _mesh__helper.function("calendar.leapdays")
month = _mesh__helper.function("calendar.month")
monthcalendar = _mesh__helper.function("calendar.monthcalendar")
monthrange = _mesh__helper.function("calendar.monthrange")
timegm = _mesh__helper.function("calendar.timegm")
weekday = _mesh__helper.function("calendar.weekday")

MONDAY, TUESDAY, WEDNESDAY, THURSDAY, FRIDAY, SATURDAY, SUNDAY = range(7)
day_name = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday".split()  # noqa: SIM905
month_name = " January February March April May June July August September October November December".split(" ")  # noqa: SIM905
day_abbr, month_abbr = [name[:3] for name in day_name], [name[:3] for name in month_name]


def _method(name: str) -> Any:
    def method(self: Any, *given: Any, **named: Any) -> Any:
        value = _mesh__helper.compute("calendar_method", self.firstweekday, (name, given, named))
        return iter(value) if name.startswith("iter") else value

    return method


class Calendar:
    def __init__(self, firstweekday: int = 0) -> None:
        self.firstweekday = firstweekday

    iterweekdays = _method("iterweekdays")
    itermonthdates = _method("itermonthdates")
    itermonthdays = _method("itermonthdays")
    itermonthdays2 = _method("itermonthdays2")
    monthdatescalendar = _method("monthdatescalendar")
    monthdayscalendar = _method("monthdayscalendar")
    monthdays2calendar = _method("monthdays2calendar")
