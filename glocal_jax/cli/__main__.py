import sys

from glocal_jax.cli import main

sys.exit(main())
