base: decent-main
title: "DecentAMC, Fig. 8: the ResNet's depth, with each client alone"
figures: [snr]
note: The paper has 1 block worst and 3 best, at about 90% at high SNR.
methods:
  - {name: 1 block, network: decent-resnet-1, strategy: local-only}
  - {name: 2 blocks, network: decent-resnet-2, strategy: local-only}
  - {name: 3 blocks, network: decent-resnet, strategy: local-only}
  - {name: 4 blocks, network: decent-resnet-4, strategy: local-only}
  - {name: 7 blocks, network: decent-resnet-7, strategy: local-only}
  - {name: 16 blocks, network: decent-resnet-16, strategy: local-only}
claims:
  - {method: 3 blocks, than: 1 block}
  - {method: 3 blocks, than: 16 blocks}
