import sys

from celltally.cli import main

sys.exit(main())
