"""`python -m actlang`"""

from actlang.cli import main

if __name__ == "__main__":
    main()
