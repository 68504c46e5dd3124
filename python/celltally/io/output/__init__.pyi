from .atomic import replacing_file as replacing_file
from .atomic import replacing_folder as replacing_folder
