"""Where we depart from WordNet, so that the tree files things as they look in pictures."""

# A synset's one parent, in place of WordNet's.
PARENTS = {
    # No class of COCO may lie under another, and all are physical objects.
    "n07697537": "n07712382",  # hot dog: snack food, not sandwich
    "n07639069": "n07622061",  # doughnut: baked goods, not cake
    "n06874185": "n03183080",  # traffic light: device, not signal
    "n06794110": "n04217882",  # street sign: signboard, not communication
    # ImageNet's synsets whose pictures show a class of COCO or VOC go under that class.
    "n03797390": "n03147509",  # mug: cup
    "n07930864": "n03147509",  # cup (the punch, but its pictures show cups): cup
    "n02881193": "n02880940",  # bowl (the vessel): bowl
    "n04404412": "n03211117",  # television (the system): display
    "n04405907": "n03211117",  # television set: display
    "n06277280": "n03211117",  # television (the medium): display
    "n03782006": "n03211117",  # monitor: display
    "n03832673": "n03642806",  # notebook computer: laptop
    "n04026417": "n02774152",  # purse: handbag
    "n03991062": "n11536230",  # flowerpot: potted plant
    "n13083023": "n11536230",  # houseplant: potted plant
    "n04553703": "n04223580",  # washbasin: sink
    "n04447861": "n04446521",  # toilet seat: toilet
    "n02870526": "n02870092",  # book (of tickets, but its pictures show books): book
    "n02731900": "n04363559",  # aquaplane: surfboard
    "n03684823": "n04468005",  # locomotive: train
    "n02959942": "n04468005",  # railway car: train
    "n04552348": "n02691156",  # warplane: airplane
    "n03791053": "n03790512",  # motor scooter: motorcycle
    "n01871265": "n02503517",  # tusker: elephant
    "n02779435": "n02778669",  # ball (the toy): ball
    # What people expect to find under a broad word.
    "n04019101": "n04524313",  # public transport, with bus and train: vehicle
    "n03201208": "n04379243",  # dining table: table
    "n04023962": "n04285146",  # punching bag: sports equipment, not ball
    # The choice between several parents, where it matters.
    "n00007846": "n00004475",  # person: organism
    "n02084071": "n02083346",  # dog: canine
    "n02121808": "n02121620",  # domestic cat: cat
    "n03770679": "n02958343",  # minivan: car
    "n04380346": "n03623556",  # table knife: knife
    "n04225987": "n02856463",  # skateboard: board, like snowboard and surfboard
}
