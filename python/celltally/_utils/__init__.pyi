from .errors import CelltallyWarning as CelltallyWarning
from .errors import InputError as InputError
