base: wser-central
title: "WSERNet, Tables I, II and V: parameters and operations"
measures: complexity
claims: []
methods:
  - {name: VGG, network: vgg, published_costs: [36_422_410, 104.28]}
  - {name: ResNet, network: resnet, published_costs: [3_849_482, 43.906]}
  - {name: MSNet, network: msnet, published_costs: [74_955, 3.5]}
  - {name: SSwsrNet, network: sswsrnet, published_costs: [90_915, 4.9]}
  - {name: WSRNet, network: wsrnet, published_costs: [530_560, 16.6]}
  - {name: WSERNet, network: wsernet, published_costs: [614_528, 18.2]}
  - {name: lite, network: lite}
