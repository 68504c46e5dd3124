from .bulk import Bulk as Bulk
from .cells import Cells as Cells
from .moments import Moments as Moments
