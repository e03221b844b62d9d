base: cff-main
title: "FedeAMR-CFF, Table 3: other networks and methods"
figures: [snr]
methods:
  - {name: Central VT-CNN2, network: vt-cnn2, published: 56.70,
     published_by_snr: [9.37, 15.52, 52.26, 81.29, 82.85, 82.95, 82.00]}
  - {name: Central CLDNN, network: cldnn, published: 59.39,
     published_by_snr: [9.22, 16.76, 50.60, 83.82, 88.92, 89.30, 88.59]}
  - {name: Central MCLDNN, network: mcldnn, published: 61.18,
     published_by_snr: [10.29, 19.64, 57.48, 87.54, 91.26, 91.47, 91.32]}
  - {name: FedeAMC, network: vt-cnn2, strategy: fedeamc, published: 54.95,
     published_by_snr: [9.13, 16.69, 45.66, 78.03, 82.32, 81.96, 81.76]}
  - {name: FedeAMR-CFF, network: mcldnn, strategy: fedeamr-cff, published: 56.71,
     published_by_snr: [9.13, 12.27, 38.34, 81.78, 88.44, 88.81, 89.31]}
claims:
  - {method: FedeAMR-CFF, than: FedeAMC, published: 1.76}
