from .toy import toy_study as toy_study
from .toy_section import toy_spots as toy_spots
