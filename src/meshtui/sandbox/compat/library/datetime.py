# mypy: ignore-errors
import datetime

UTC = datetime.timezone.utc
