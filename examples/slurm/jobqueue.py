"""Runs one muemo command on Dask workers that SLURM starts. Needs `pip install dask-jobqueue`.

python jobqueue.py 16 extract /data/music -o features.parquet --resume
"""

import subprocess
import sys

from dask_jobqueue import SLURMCluster

if __name__ == "__main__":
    jobs, *command = sys.argv[1:]
    # One process for each core. Add queue=, account= and interface= as your site asks.
    with SLURMCluster(cores=4, processes=4, memory="8GB", walltime="04:00:00") as cluster:
        cluster.scale(jobs=int(jobs))
        sys.exit(subprocess.run(["muemo", *command, "--scheduler", cluster.scheduler_address]).returncode)
