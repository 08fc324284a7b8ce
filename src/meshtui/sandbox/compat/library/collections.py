# mypy: ignore-errors
OrderedDict = dict
