import os
import sys

if __name__ == "__main__":
    # `python -m` puts the current directory first on the path, where a download could hide a
    # package. The `tfrl` script does not.
    if not sys.flags.safe_path and sys.path[0] != os.path.dirname(os.path.dirname(__file__)):
        del sys.path[0]
    from tfrl.cli import main

    sys.exit(main())
