import sys

from rim_detector.cli import main

sys.exit(main())
