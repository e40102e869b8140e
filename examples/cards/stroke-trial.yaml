# Baseline findings of the trial's 19,435 patients, and death by six months. Other columns of the
# published table must be left out of the file: many were recorded after the outcome.
name: stroke-trial
credit: Sandercock, Niewada and Czlonkowska 2011, the International Stroke Trial database, version 2
licence: ODC-By
source: data/stroke-trial/ist.csv
label: FDEAD
site: COUNTRY
drop: [HOSPNUM]
columns:
  FDEAD: {missing: [U]}
  AGE: {min: 16, max: 110}
  RDELAY: {min: 0, max: 48}
  RSBP: {min: 50, max: 300}
  RCONSC: {categories: [D, F, U]}
  SEX: {categories: [F, M]}
  STYPE: {categories: [LACS, OTH, PACS, POCS, TACS]}
  RXHEP: {categories: [H, L, M, N]}
  RXASP: &yes-or-no {categories: [N, Y]}
  RSLEEP: *yes-or-no
  RATRIAL: *yes-or-no
  RCT: *yes-or-no
  RVISINF: *yes-or-no
  RHEP24: *yes-or-no
  RASP3: *yes-or-no
  RDEF1: &deficit {categories: [C, N, Y]} # C: cannot be assessed
  RDEF2: *deficit
  RDEF3: *deficit
  RDEF4: *deficit
  RDEF5: *deficit
  RDEF6: *deficit
  RDEF7: *deficit
  RDEF8: *deficit
classes: [N, Y]
