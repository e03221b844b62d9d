base: wser-central
title: "WSERNet, Figs. 9 and 10: five clients with like data"
paper: {clients: 5, batch: 64, learning_rate: 0.002}
reduced: {frames_per_cell: 50, split: [52, 6, 42], clients: 5, rounds: 5}
figures: [rounds, snr, bytes]
methods:
  - {name: WSRNet with FedAvg, network: wsrnet, strategy: fedavg, published: 84.98}
  - {name: WSRNet with FedProx, network: wsrnet, strategy: fedprox, published: 84.67}
  - {name: WSRNet with FedProx+, network: wsrnet, strategy: fedprox+, published: 85.81}
  - {name: WSERNet with FedProx+, network: wsernet, strategy: fedprox+, published: 87.95}
claims:
  - {method: WSRNet with FedProx+, than: WSRNet with FedAvg, published: 0.83}
  - {method: WSERNet with FedProx+, than: WSRNet with FedProx+, published: 2.14}
