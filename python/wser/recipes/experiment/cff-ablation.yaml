base: cff-main
title: "FedeAMR-CFF, Table 4: what fine-tuning on features adds"
snrs_db: [0, 18]
figures: [rounds, snr]
note: The MSNet rows are not in the paper. They try its method on a network that learns in few steps.
methods:
  - {name: Best client alone, network: mcldnn, strategy: local-only, client: best, published: 53.28}
  - {name: FedAvg, network: mcldnn, strategy: fedavg, published: 54.54}
  - {name: FedeAMR-CFF, network: mcldnn, strategy: fedeamr-cff, published: 56.71}
  - {name: MSNet's best client alone, network: msnet, strategy: local-only, client: best}
  - {name: MSNet with FedAvg, network: msnet, strategy: fedavg}
  - {name: MSNet with FedeAMR-CFF, network: msnet, strategy: fedeamr-cff}
claims:
  - {method: FedeAMR-CFF, than: FedAvg, published: 2.17}
  - {method: FedAvg, than: Best client alone, published: 1.26}
  - {method: MSNet with FedeAMR-CFF, than: MSNet with FedAvg}
