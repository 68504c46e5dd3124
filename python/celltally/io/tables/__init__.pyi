from .side_tables import read_table as read_table
from .text_matrix import open_matrix as open_matrix
