-- Problems that TMA can take, in each of the four layouts, with several tiles for each block; and one that it cannot.
return {
  "m=136 n=264 k=200 batch=3..3",
  "m=264 n=72 k=520 ta=1 dtype=f16 beta=1 batch=2..2",
  "m=70..70 n=300..300 k=136..136 tb=1 alpha=0.5 batch=3..3",
  "m=200 n=23 k=72 ta=1 tb=1 beta=-0.25 batch=5..5",
  "m=131 n=67 k=333 ta=1 batch=2..2",
}
