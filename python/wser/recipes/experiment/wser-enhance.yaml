base: wser-central
title: "WSERNet, Fig. 7: an enhancer trained jointly with each classifier"
figures: [snr]
methods:
  - {name: WSRNet, network: wsrnet, published: 87.07}
  - {name: WSENet+WSRNet, network: wsernet, published: 89.60}
  - {name: ResNet, network: resnet, published: 81.57}
  - {name: WSENet+ResNet, network: wsenet+resnet, published: 88.08}
  - {name: DnCNN+ResNet, network: dncnn+resnet, published: 87.16}
  - {name: MSNet, network: msnet, published: 82.96}
  - {name: WSENet+MSNet, network: wsenet+msnet, published: 87.88}
  - {name: SSwsrNet, network: sswsrnet, published: 80.78}
  - {name: WSENet+SSwsrNet, network: wsenet+sswsrnet, published: 86.86}
  - {name: VGG, network: vgg, published: 79.89}
  - {name: WSENet+VGG, network: wsenet+vgg, paper_only: true}
claims:
  - {method: WSENet+WSRNet, than: WSRNet, published: 2.53}
  - {method: WSENet+ResNet, than: ResNet, published: 6.51}
  - {method: WSENet+MSNet, than: MSNet, published: 4.92}
  - {method: WSENet+SSwsrNet, than: SSwsrNet, published: 6.08}
  - {method: WSENet+ResNet, than: DnCNN+ResNet, published: 0.92}
