# tandem run -c configs/sqlite.yaml -- PROGRAM
#
# For a program with a SQLite database in WAL mode. Nothing outside tandem may open that database
# meanwhile, since even a reader writes to its index.
version: 1
layout: shuffled
shared_files: ['*-shm']
