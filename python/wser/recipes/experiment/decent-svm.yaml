title: "DecentAMC, Fig. 7: networks against cumulants with an SVM"
data: {base: rml2016-like, classes: [BPSK, QPSK, 8PSK, QAM16, QAM64], snr_db: [-10, 18]}
paper: {frames_per_cell: 1000, split: [42, 18, 40], rounds: 100, batch: 50}
reduced: {frames_per_cell: 200, split: [66, 4, 30], rounds: 4, learning_rate: 0.002, schedule: linear, seeds: 3}
snrs_db: [-10, 0, 6, 18]
note: The paper has the networks 3.49 to 9.45 points ahead of the SVM.
methods:
  - {name: SVM, network: svm}
  - {name: CNN, network: decent-cnn}
  - {name: MCNet, network: mcnet}
  - {name: ResNet, network: decent-resnet}
claims:
  - {method: CNN, than: SVM}
  - {method: MCNet, than: SVM}
  - {method: ResNet, than: SVM}
