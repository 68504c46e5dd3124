from .reader import open_source as open_source
