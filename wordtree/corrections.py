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
    "n04026417": "n02774152",  # purse: handbag
    "n03991062": "n11536230",  # flowerpot: potted plant
    "n13083023": "n11536230",  # houseplant: potted plant
    "n04447861": "n04446521",  # toilet seat: toilet
    "n02870526": "n02870092",  # book (of tickets, but its pictures show books): book
    "n02731900": "n04363559",  # aquaplane: surfboard
    "n03684823": "n04468005",  # locomotive: train
    "n02959942": "n04468005",  # railway car: train
    "n04552348": "n02691156",  # warplane: airplane
    "n03791053": "n03790512",  # motor scooter: motorcycle
    "n01871265": "n02503517",  # tusker: elephant
    "n02779435": "n02778669",  # ball (the toy): ball
    "n02122948": "n02121808",  # kitten: domestic cat
    "n02412440": "n02411705",  # lamb: sheep
    "n01887896": "n02402425",  # calf: cattle
    "n02376542": "n02374451",  # foal: horse
    # People belong with people, never among the apes or beside the animals.
    "n02472293": "n00007846",  # homo: person
    "n10297234": "n00007846",  # mascot: person
    # What people expect to find under a broad word.
    "n07555863": "n00021265",  # solid food: food
    "n07705931": "n07705711",  # edible fruit: produce, not plant organ
    "n13138842": "n07705931",  # pome, with apple and pear: edible fruit
    "n13138308": "n07705931",  # drupe, with peach and cherry: edible fruit
    "n07737081": "n07705711",  # edible nut: produce
    "n02774152": "n02773037",  # handbag: bag
    "n11537327": "n00017222",  # bryophyte: plant
    "n13120446": "n00017222",  # parasitic plant: plant
    "n09229709": "n00019128",  # bubble: natural object, not shape
    "n04553703": "n03969259",  # washbasin: plumbing fixture
    "n04019101": "n04524313",  # public transport, with bus and train: vehicle
    "n03201208": "n04379243",  # dining table: table
    "n04023962": "n04285146",  # punching bag: sports equipment, not ball
    "n04225987": "n04285146",  # skateboard: sports equipment
    "n04251791": "n04285146",  # snowboard: sports equipment
    "n04363559": "n04285146",  # surfboard: sports equipment
    "n04228054": "n04285146",  # ski: sports equipment
    "n03346898": "n03354613",  # fire hydrant: fixture, not conduit
    "n15075141": "n04447443",  # toilet paper: toiletry, not material
    # The choice between several parents, where it matters.
    "n00007846": "n00004475",  # person: organism
    "n02084071": "n02083346",  # dog: canine
    "n02121808": "n02121620",  # domestic cat: cat
    "n03770679": "n02958343",  # minivan: car
    "n04380346": "n03623556",  # table knife: knife
    "n03397947": "n03964744",  # frisbee: plaything
}
