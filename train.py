"""Train an agent: `python train.py env=Pendulum-v1 model.lstm=true`."""

import sys

from rtd3.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
