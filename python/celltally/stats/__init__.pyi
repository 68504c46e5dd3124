from .association import Association as Association
from .association import associate as associate
from .differential import differential_expression as differential_expression
from .sign_changes import compare_normalizations as compare_normalizations
