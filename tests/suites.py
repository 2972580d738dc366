"""What the runners of other projects' test suites share."""

import argparse
import os


def parser_of_options(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--only", default="", metavar="REGEX", help="run the tests that match")
    parser.add_argument("--again", action="store_true", help="run those that have yet to pass")
    return parser
