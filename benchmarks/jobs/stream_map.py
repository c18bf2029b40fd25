import sys

with open(1, "w") as out:
    for line in sys.stdin:
        out.write("".join([f"{word}\t1\n" for word in line.split()]))
