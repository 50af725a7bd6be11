import sys
from pathlib import Path

# With pytest's importlib mode, a test's neighbours cannot be imported by themselves.
sys.path.append(str(Path(__file__).parent))
