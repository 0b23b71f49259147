"""The command of Device Farm's test spec."""

import sys

from orchestrator.farm.host import main
from orchestrator.pipeline.passes import MEASURERS

if __name__ == "__main__":
    sys.exit(main(MEASURERS))
