"""MODE PROCESSES: NumPy at work, in that many processes."""

import multiprocessing
import sys

import numpy
from logs import count_work

# glibc gets a block of over 32 MiB from the kernel each time, and gives it back when it is freed.
LARGE = 5_000_000


def multiply() -> None:
    matrix = numpy.ones((400, 400))
    while True:
        numpy.matmul(matrix, matrix)
        count_work()


def reuse() -> None:
    array = numpy.empty(LARGE)
    while True:
        array.fill(1)
        count_work()


def allocate() -> None:
    while True:
        numpy.empty(LARGE).fill(1)
        count_work()


work = {"multiply": multiply, "reuse": reuse, "allocate": allocate}[sys.argv[1]]
for _ in range(int(sys.argv[2]) - 1):
    multiprocessing.get_context("fork").Process(target=work).start()
work()
