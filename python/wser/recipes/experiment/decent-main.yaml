title: "DecentAMC, Tables 4 and 5: alone, central and decentralised"
data: rml2018-like
paper: {frames_per_cell: 4096, split: [52.5, 22.5, 25], clients: 12, rounds: 100, batch: 50}
reduced: {frames_per_cell: 50, split: [66, 4, 30], snr_db: [0, 30], snr_step_db: 10, clients: 4, rounds: 4,
          learning_rate: 0.002, schedule: linear, seeds: 3}
snrs_db: [0, 10, 20, 30]
focus_snr_db: 20
figures: [snr, rounds, bytes]
note: Published differences are the means of the four SNRs.
methods:
  - {name: CNN alone, network: decent-cnn, strategy: local-only, published_by_snr: [44.79, 72.26, 73.55, 73.72]}
  - {name: CNN central, network: decent-cnn, published_by_snr: [45.91, 89.96, 92.41, 92.49]}
  - {name: CNN DecentAMC, network: decent-cnn, strategy: decentamc, published_by_snr: [51.36, 89.00, 90.60, 90.47]}
  - {name: MCNet alone, network: mcnet, strategy: local-only, published_by_snr: [47.62, 77.56, 80.31, 80.06]}
  - {name: MCNet central, network: mcnet, published_by_snr: [48.17, 88.45, 91.74, 91.46]}
  - {name: MCNet DecentAMC, network: mcnet, strategy: decentamc, published_by_snr: [50.04, 85.82, 89.23, 89.13]}
  - {name: ResNet alone, network: decent-resnet, strategy: local-only, published_by_snr: [48.65, 86.38, 89.72, 89.45]}
  - {name: ResNet central, network: decent-resnet, published_by_snr: [53.63, 93.92, 95.54, 95.41]}
  - {name: ResNet DecentAMC, network: decent-resnet, strategy: decentamc, published_by_snr: [53.69, 93.80, 95.39, 95.24]}
claims:
  - {method: CNN DecentAMC, than: CNN central, published: 0.17, within: 2}
  - {method: MCNet DecentAMC, than: MCNet central, published: -1.40, within: 2}
  - {method: ResNet DecentAMC, than: ResNet central, published: -0.10, within: 2}
  - {method: ResNet DecentAMC, than: ResNet alone, published: 5.98}
  - {method: ResNet DecentAMC, than: MCNet DecentAMC, published: 5.98}
  - {method: ResNet DecentAMC, than: CNN DecentAMC, published: 4.17}
