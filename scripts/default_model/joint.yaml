# Stage 2: four classification images to each detection image.
steps: 600
batch: 160
ratio: 4
lr: 0.0002
save_every: 600
