#!/usr/bin/env bash
# A day's work in Darknet's own syntax, with each output held to Darknet's format.
# It runs in a folder that holds the toy data set, toy.cfg, and a link named darknet.
set -Eeuo pipefail
exec 3>&2 2>errors.log
trap 'echo "failed at lines $LINENO ${BASH_LINENO[*]}" >&3; tail -n 8 errors.log >&3' ERR

f='[0-9]+\.[0-9]{6}'
tab=$'\t'
# count N FILE PATTERN: just N whole lines of the file match.
count() {
    [[ $(grep -cxE "$3" "$2") == "$1" ]] || { cat "$2" >&2 && false; }
}
# only FILE PATTERN: it has lines, and all of them match.
only() {
    [[ -s $1 ]] && count "$(grep -c '' "$1")" "$@"
}

./darknet detector calc_anchors toy.data -num_of_clusters 3 -width 416 -height 416 >anchors.log
only anchors.txt '([ 0-9]{3},[ 0-9]{3}, ){2}[ 0-9]{3},[ 0-9]{3}'
count 1 anchors.log "anchors = $(cat anchors.txt)"
count 1 anchors.log ' avg IoU = [0-9]{2}\.[0-9]{2} % '
only counters_per_class.txt 'counters_per_class = 12, 12'
./darknet detector calc_anchors toy.data -num_of_clusters 1 -width 13 -height 13 >anchors.log
only anchors.txt '[0-9]\.[0-9]{4},[0-9]\.[0-9]{4}'

./darknet detector train toy.data toy.cfg -dont_show -map >train.log
count 400 train.log " [0-9]+: $f, $f avg loss, $f rate, $f seconds, [0-9]+ images, $f hours left"
count 1 train.log ' 400: .* 0\.001000 rate, .* 3200 images, 0\.000000 hours left'
count 4 train.log " mean_average_precision \(mAP@0\.50\) = $f "
[[ -s run/toy_last.weights && -s run/toy_best.weights ]]
model=(toy.data toy.cfg run/toy_final.weights)

./darknet detector map "${model[@]}" >map.log
count 1 map.log ' detections_count = [0-9]+, unique_truth_count = 8  '
count 2 map.log "class_id = (0, name = red|1, name = green), ap = [0-9]+\.[0-9]{2}%   $tab \(TP = [0-4], FP = [0-9]+\) "
count 1 map.log ' for conf_thresh = 0\.25, precision = [01]\.[0-9]{2}, recall = [01]\.[0-9]{2}, F1-score = [01]\.[0-9]{2} '
count 1 map.log ' for conf_thresh = 0\.25, TP = [6-8], FP = [0-9]+, FN = [0-2], average IoU = [0-9]{2}\.[0-9]{2} % '
count 1 map.log ' IoU threshold = 50 %, used Area-Under-Curve for each unique Recall '
trained=$(awk '/mean_average_precision/ { score = $4 } END { print score }' train.log)
count 1 map.log " mean average precision \(mAP@0\.50\) = $trained, or (100|[89][0-9])\.[0-9]{2} % "
./darknet detector map -points 101 "${model[@]}" -iou_thresh 0.99 >map.log
count 1 map.log ' IoU threshold = 99 %, used 101 Recall-points '
count 1 map.log ' mean average precision \(mAP@0\.99\) = 0\.000000, or 0\.00 % '

./darknet partial toy.cfg run/toy_final.weights toy.conv.1 1
[[ $(wc -c <toy.conv.1) == $((20 + 4 * (4 * 8 + 8 * 27))) ]]
[[ $(od -An -td4 -N20 -w20 toy.conv.1 | xargs) == '0 2 5 0 0' ]]
cmp -i 20 -n $((4 * 8 * 31)) toy.conv.1 run/toy_final.weights

./darknet detector test "${model[@]}" -dont_show -ext_output -out result.json <valid.txt >test.log
count 8 test.log 'Enter Image Path:  Detection layer: 5 - type = 28 '
count 8 test.log "images/[0-9]+\.png: Predicted in $f milli-seconds\."
count 1 test.log 'Enter Image Path: '
n=' [- 0-9]{3}[0-9]'
objects=$(($(grep -c '' test.log) - 17))
((objects >= 6))
count "$objects" test.log "(red|green): [0-9]+%$tab\(left_x:$n   top_y:$n   width:$n   height:$n\)"
count "$objects" result.json "  \{\"class_id\":[01], \"name\":\"(red|green)\", \"relative_coordinates\":\{\"center_x\":$f, \"center_y\":$f, \"width\":$f, \"height\":$f\}, \"confidence\":$f\}(, )?"
count 8 result.json ' "frame_id":[1-8], '
count 8 result.json ' "filename":"images/[0-9]+\.png", '
count 7 result.json '\}, '
[[ $(head -c 1 result.json)$(tail -c 1 result.json) == '[]' && -s predictions.jpg ]]

./darknet detector valid "${model[@]}" >valid.log
only results/comp4_det_test_red.txt "[0-9]+( $f){5}"
only results/comp4_det_test_green.txt "[0-9]+( $f){5}"

cp images/24.png new.png
./darknet detector test "${model[@]}" new.png -save_labels -thresh .5 >test.log
only new.txt '0( 0\.[0-9]{4}){4}'
count 1 test.log 'red: [0-9]+%'

mkdir cfg
cp toy.data cfg/coco.data
./darknet detect toy.cfg run/toy_final.weights new.png -thresh .5 >detect.log
count 1 detect.log 'red: [0-9]+%'

sed -i 's/max_batches=400/max_batches=2/' toy.cfg
./darknet detector train toy.data toy.cfg toy.conv.1 >train.log
count 1 train.log ' 1: .* 8 images, .*'
./darknet detector train toy.data toy.cfg run/toy_best.weights -clear >train.log
count 2 train.log ' [12]: .*'

for i in {0..31}; do
    cp "images/$i.png" "$i-$( ((i % 2)) && echo green || echo red).png"
done
ls ./*-red.png ./*-green.png >colours.txt
printf '%s\n' classes=2 train=colours.txt valid=colours.txt labels=toy.names backup=run top=2 >colours.data
printf '%s\n' '[net]' width=16 height=16 channels=3 batch=8 max_batches=100 learning_rate=.1 max_crop=16 \
    '[maxpool]' stride=16 '[connected]' output=2 activation=linear '[softmax]' >colours.cfg
./darknet classifier train colours.data colours.cfg -topk -dont_show >train.log
count 100 train.log "[0-9]+, [0-9]+\.[0-9]{3}: $f, $f avg, $f rate, $f seconds, [0-9]+ images, $f hours left"
count 1 train.log '100, 25\.000: .*'
model=(colours.data colours.cfg run/colours_final.weights)
./darknet classifier predict "${model[@]}" 1-green.png >predict.log
count 1 predict.log "1-green\.png: Predicted in $f milli-seconds\."
[[ $(tail -n +2 predict.log | xargs) =~ ^green:\ 0\.[5-9][0-9]{5}\ red:\ 0\.[0-4][0-9]{5}$ ]]
./darknet classifier predict "${model[@]}" -t 1 <colours.txt >predict.log
count 32 predict.log "Enter Image Path: .*: Predicted in $f milli-seconds\."
right=$(paste - - <predict.log | grep -cE "(red|green)\.png.*$tab\1: $f$")
((right >= 28))
./darknet classifier valid "${model[@]}" >valid.log
only valid.log "31: top 1: $(awk "BEGIN { printf \"%f\", $right / 32 }"), top 2: 1\.000000"
