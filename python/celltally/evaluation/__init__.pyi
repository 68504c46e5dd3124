from .scoring import Score as Score
from .scoring import score as score
from .simulation import Simulation as Simulation
from .simulation import simulate_bulk as simulate_bulk
from .validation import Validation as Validation
from .validation import validate as validate
