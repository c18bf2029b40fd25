import sys

from mapside.worker.channel import serve

serve(*map(int, sys.argv[1:]))
