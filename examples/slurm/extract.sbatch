#!/bin/bash
# One shard of an extraction. Submit the array, then the merge:
#
#   job=$(sbatch --parsable --array=1-64 extract.sbatch 64 /data/music parts)
#   sbatch --dependency=afterok:$job --wrap 'muemo merge parts -o features.parquet'
#
# If tasks run out of time, submit them again (--array=3,7) with the same arguments: they go on where they stopped.
# Further arguments, such as --set mir39, go to muemo.
#
#SBATCH --job-name=muemo
#SBATCH --cpus-per-task=4
#SBATCH --mem-per-cpu=1G
#SBATCH --time=04:00:00
#SBATCH --requeue
set -euo pipefail

# The number of shards is an argument because SLURM_ARRAY_TASK_COUNT is 2 in a rerun of --array=3,7.
shards=$1 inputs=$2 parts=$3
shift 3

mkdir -p "$parts"
exec muemo extract "$inputs" --shard "$SLURM_ARRAY_TASK_ID/$shards" -o "$parts" \
    --resume --timeout 1800 --allow-failures 2% "$@"
