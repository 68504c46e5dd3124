from .objects import open_r_cells as open_r_cells
from .objects import read_r_bulk as read_r_bulk
