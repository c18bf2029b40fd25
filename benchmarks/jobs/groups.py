def mapper(offset, line):
    yield line.split(" ", 1)


def reducer(user, notes):
    yield user, max(map(len, notes))
