<annotation><filename>stale.jpg</filename>
<size><width>80</width><height>40</height></size>
<object><name>dog</name><difficult>0</difficult><bndbox><xmin>20</xmin><ymin>10</ymin><xmax>60</xmax><ymax>30</ymax></bndbox></object>
<object><name>b</name><polygon><x1>2</x1><y1>3</y1><pt><x>8</x><y>9</y></pt></polygon></object></annotation>
