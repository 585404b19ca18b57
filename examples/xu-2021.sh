#!/usr/bin/env bash
# Xu et al. (2021): what do the lyrics add to the sound?
# Reads DATA/multimodal, DATA/lyrics-zh and DATA/lyrics-en. QUICK=1 fits fewer trees. See docs/papers.md.
set -euo pipefail
[ $# -eq 2 ] || { echo "usage: $0 DATA OUT" >&2; exit 2; }
data=$(cd "$1" && pwd)
mkdir -p "$2" && cd "$2"

[ -n "${QUICK:-}" ] && trees=5 || trees=100

# These sets have moods, not ratings. This turns a table of id and mood into valence and arousal of -1, 0 or 1.
place_moods() {
  awk -F, -v OFS=, '
    BEGIN {
      at["happy"] = "1,1"; at["angry"] = "-1,1"; at["sad"] = "-1,-1"; at["relaxed"] = "1,-1"
      at["Cluster 1"] = "0,1"; at["Cluster 2"] = "1,0"; at["Cluster 3"] = "-1,-1"
      at["Cluster 4"] = "1,0"; at["Cluster 5"] = "-1,1"
      print "id,mood,valence,arousal"
    }
    { gsub(/["\r]/, "") }
    $2 in at { print $1, $2, at[$2] }'
}
place_moods <"$data/multimodal/labels.csv" >songs-moods.csv
place_moods <"$data/lyrics-en/moods.csv" >en-moods.csv
muemo select "$data/lyrics-zh/songs.csv.gz" --drop text --format csv | place_moods >zh-moods.csv
unzip -qn "$data/lyrics-en/lyrics.zip"

for language in zh en; do
  [ $language = zh ] && lyrics=("$data/lyrics-zh/songs.csv.gz" --text-column text) || lyrics=(lyrics)
  labels=(--labels $language-moods.csv)
  muemo extract-lyrics "${lyrics[@]}" --resume -o $language.parquet

  # Figure 2B: the words of each mood. Without a Chinese font, `plot` says so and the script goes on.
  muemo extract-lyrics "${lyrics[@]}" "${labels[@]}" --by mood --top-words -o $language-words.csv
  muemo plot $language-words.csv -o $language-words.png || [ $language = zh ]

  # Tables 1 and 2: correlations with the word categories.
  muemo explain $language.parquet "${labels[@]}" --result correlations -o $language-correlations.csv

  # Figure 3, for the lyrics alone.
  muemo crossval $language.parquet "${labels[@]}" --learner linear,forest --param n_estimators=$trees --folds 10 \
    -o $language-scores.csv
done
muemo plot zh-correlations.csv -o zh-correlations.png

# Figure 3: sound, lyrics and both, with paired tests. Each family of audio features is reduced on its own.
muemo extract "$data/multimodal/songs" --set librosa --resume -o songs.parquet
muemo select songs.parquet --features 'audio_*,lyrics_*' |
  muemo reduce --labels songs-moods.csv --features 'audio_*' --method pca --per-family |
  muemo reduce --scale minmax -o reduced.parquet
muemo crossval reduced.parquet --learner linear,forest --param n_estimators=$trees --folds 10 \
  --feature-groups audio,lyrics,both -o scores.csv
muemo select scores.csv --where 'learner = forest' | muemo plot -o scores.png

# Figure 4: what the forest relies on.
for result in features modalities; do
  muemo explain reduced.parquet --learner forest --param n_estimators=$trees --result $result -o $result.csv
done
muemo plot features.csv -o features.png
