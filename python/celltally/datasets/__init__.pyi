from .toy import toy_study as toy_study
