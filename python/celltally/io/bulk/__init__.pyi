from .reader import read_bulk as read_bulk
