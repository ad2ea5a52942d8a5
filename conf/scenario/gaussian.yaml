# Many normal classes, with their exact posteriors.
kind: gaussian
classes: 3
separation: 1.5
