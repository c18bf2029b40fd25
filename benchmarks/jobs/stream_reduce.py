import sys

with open(1, "w") as out:
    last, total = None, 0
    for line in sys.stdin:
        word, count = line.split("\t")
        if word != last:
            if total:
                out.write(f"{last}\t{total}\n")
            last, total = word, 0
        total += int(count)
    if total:
        out.write(f"{last}\t{total}\n")
