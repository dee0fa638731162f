"""`python -m psddlogic`."""

import sys

from psddlogic.cli.main import main

sys.exit(main())
