title: "WSERNet, Fig. 6 and Table V: six networks, trained centrally"
data: {base: rml22, snr_db: [-6, 14]}
paper: {frames_per_cell: 2000, rounds: 100, batch: 256, optimiser: sgd, learning_rate: 0.01, weight_decay: 5e-4}
reduced: {frames_per_cell: 60, split: [60, 5, 35], rounds: 3, learning_rate: 0.002, schedule: linear, seeds: 3}
snrs_db: [-6, 0, 14]
figures: [snr, confusion]
methods:
  - {name: VGG, network: vgg, published: 79.89}
  - {name: ResNet, network: resnet, published: 81.57}
  - {name: MSNet, network: msnet, published: 82.96}
  - {name: SSwsrNet, network: sswsrnet, published: 80.78}
  - {name: WSRNet, network: wsrnet, published: 87.07}
  - {name: WSERNet, network: wsernet, published: 89.60}
claims:
  - {method: WSERNet, than: WSRNet, published: 2.53}
  - {method: WSRNet, than: ResNet, published: 5.50}
  - {method: WSRNet, than: MSNet, published: 4.11}
