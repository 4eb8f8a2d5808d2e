# The settings of a yolo9000 run
detection:
- ../data
classification: []
val: null
labels:
- red=new
- blue=new
model: null
backbone: ../tiny.cfg
weights: null
names: null
scratch: false
tree: null
flat: true
anchors: null
freeze: null
steps: 4
batch: 2
accumulate: 1
imgsz: 64
multiscale: true
ratio: 4.0
pick: best
mosaic: 0.5
crops: []
flip: true
lr: null
pace: null
class_pace: 1.0
weight_decay: 0.05
warmup: 0.05
average: 0.999
precision: fp32
seed: 0
save_every: 2
workers: null
device: cpu
