base: decent-main
title: "DecentAMC, Tables 6 and 7: bytes sent"
measures: overhead
note: The paper's sizes are of saved Keras files; ours are of the weights and the frames alone.
claims: []
methods:
  - {name: CNN, network: decent-cnn, published_costs: [678, 17_188_992, 1_635_336, 90.49]}
  - {name: MCNet, network: mcnet, published_costs: [637, 17_188_500, 1_536_444, 91.06]}
  - {name: ResNet, network: decent-resnet, published_costs: [649, 17_188_644, 1_565_388, 90.89]}
