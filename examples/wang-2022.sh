#!/usr/bin/env bash
# Wang et al. (2022): which learner, scaler and selector, and which of some 500 features?
# Reads DATA/soundtracks, and needs the essentia extra. QUICK=1 tries a smaller grid. See docs/papers.md.
set -euo pipefail
[ $# -eq 2 ] || { echo "usage: $0 DATA OUT" >&2; exit 2; }
data=$(cd "$1" && pwd)
mkdir -p "$2" && cd "$2"

scalers=standard,minmax,maxabs,quantile-uniform,quantile-normal
selectors=filter-correlation,filter-information,rfe,embedded
trees=100
if [ -n "${QUICK:-}" ]; then scalers=maxabs,quantile-normal selectors=filter-correlation,embedded trees=5; fi
extra_trees=(--learner extra-trees --param n_estimators=$trees)

# Table 1.
muemo extract-audio "$data/soundtracks/audio" --set essentia --resume -o essentia.parquet
muemo merge essentia.parquet "$data/soundtracks/ratings.csv" -o clips.parquet

# Table 2: five learners on the features as they are, as in the paper, and then standardised.
muemo crossval clips.parquet --learner linear,svr,xgboost,extra-trees,knn --param n_estimators=$trees \
  --scale none,standard -o learners.csv
muemo plot learners.csv -o learners.png

# Table 3, both ways. The paper selects on all clips and then cross-validates; muemo selects inside each fold.
grid=("${extra_trees[@]}" --scale $scalers --reduce $selectors)
muemo crossval clips.parquet "${grid[@]}" --no-refit -o grid-no-refit.csv
muemo crossval clips.parquet "${grid[@]}" -o grid-nested.csv
muemo plot grid-nested.csv -o grid-nested.png

# Table 4: the paper's winner with its own rule for the number of features. It does not keep albums apart either.
wrapper=(clips.parquet "${extra_trees[@]}" --scale maxabs --reduce rfe --pick any-peak)
muemo crossval "${wrapper[@]}" --no-refit --group id -o wrapper-as-paper.csv
muemo crossval "${wrapper[@]}" --no-refit -o wrapper-no-refit.csv
muemo crossval "${wrapper[@]}" -o wrapper-nested.csv

for target in valence energy; do
  # Figure 3 and Table 5: the elimination curve, and the features at its first high peak.
  muemo reduce clips.parquet --scale maxabs --method rfe --target $target --curve $target-curve.csv \
    -o $target-selected.parquet
  muemo plot $target-curve.csv -o $target-curve.png

  # Table 6, and Figures 4 and 7: importance by family of features and by musical element.
  muemo train $target-selected.parquet "${extra_trees[@]}" -o $target.muemo
  for result in families elements; do
    muemo explain $target.muemo --result $result -o $target-$result.csv
  done
  muemo plot $target-families.csv -o $target-families.png
done
