title: "FedeAMR-CFF, Tables 1 and 2: alone, federated and central, with MCLDNN"
data: rml2016-like
paper: {frames_per_cell: 1000, split: [70, 10, 20], clients: 4, rounds: 20, epochs: 5, batch: 256, learning_rate: 3e-4}
reduced: {frames_per_cell: 40, split: [60, 2.5, 37.5], clients: 4, rounds: 4, batch: 16,
          learning_rate: 0.001, schedule: linear, seeds: 3}
snrs_db: [-18, -12, -6, 0, 6, 12, 18]
focus_snr_db: 4
figures: [snr, rounds, scores, confusion, embedding, bytes]
methods:
  - {name: Client 1 alone, network: mcldnn, strategy: local-only, client: 1, published: 50.93,
     published_by_snr: [10.24, 16.22, 48.03, 78.22, 82.68, 83.17, 83.07], published_scores: [70.28, 74.18, 97.50, 68.49]}
  - {name: Client 2 alone, network: mcldnn, strategy: local-only, client: 2, published: 53.03,
     published_by_snr: [10.22, 15.30, 49.99, 83.51, 87.31, 87.69, 87.25], published_scores: [72.63, 78.24, 97.85, 74.36]}
  - {name: Client 3 alone, network: mcldnn, strategy: local-only, client: 3, published: 36.20,
     published_by_snr: [10.04, 10.36, 24.02, 57.11, 60.52, 61.34, 61.22], published_scores: [62.69, 54.17, 95.48, 47.74]}
  - {name: Client 4 alone, network: mcldnn, strategy: local-only, client: 4, published: 53.28,
     published_by_snr: [10.80, 18.19, 51.22, 79.02, 87.53, 86.79, 85.99], published_scores: [74.96, 77.29, 97.79, 74.96]}
  - {name: FedeAMR-CFF, network: mcldnn, strategy: fedeamr-cff, published: 56.71,
     published_by_snr: [9.13, 12.27, 38.34, 81.78, 88.44, 88.81, 89.31], published_scores: [88.42, 86.68, 98.69, 85.61]}
  - {name: Central MCLDNN, network: mcldnn, published: 61.18,
     published_by_snr: [10.29, 19.64, 57.48, 87.54, 91.26, 91.47, 91.32], published_scores: [92.66, 91.33, 99.14, 90.44]}
