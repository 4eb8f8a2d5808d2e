# Stage 1: boxes alone. An image's label goes to the box that explains it best, so there have to be boxes first.
steps: 5500
batch: 64
lr: 0.002
save_every: 1000
