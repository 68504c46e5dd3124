from .outcome import Expression as Expression
from .pipeline import expression as expression
