path: ../pets
train: &t [images/train, more.txt]
val: *t
nc: 2
kpt_shape: [2, 3]
names:
  0: cat
  1: "dog"
